# From the root of the checkout: docker build -f deploy/Dockerfile -t oc-watchdog .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build-static && deploy/rootfs.sh target/release/oc-watchdog /rootfs

# No shell and no package manager. Nothing in it is written to, so the root can be read-only.
FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
EXPOSE 9788
ENTRYPOINT ["/oc-watchdog"]
CMD ["run"]
