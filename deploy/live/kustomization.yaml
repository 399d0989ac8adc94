# Ends the sidecar's dry run. List this directory under `components`, directly after its parent.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # A merge patch would move the watchdog before oc-datacenter, and make it kubectl's default container.
  - target: { kind: Deployment, name: oc-datacenter }
    patch: |-
      - { op: test, path: /spec/template/spec/containers/-1/name, value: oc-watchdog }
      - { op: test, path: /spec/template/spec/containers/-1/args/2, value: --dry-run }
      - { op: remove, path: /spec/template/spec/containers/-1/args/2 }
