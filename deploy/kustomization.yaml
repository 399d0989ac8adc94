# Adds the watchdog to the oc-datacenter Deployment. List this directory under `components` in the
# kustomization that holds that Deployment; docs/sidecar.md has the steps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  # - marker-policy.yaml
  # - rbac-secret-markers.yaml
  # - rbac-unstick.yaml
patches:
  - path: sidecar.yaml
    target: { kind: Deployment, name: oc-datacenter }
  - path: volumes.yaml
