# Adds the watchdog to the oc-datacenter Deployment, as a dry run. List this directory under
# `components` in the kustomization that holds that Deployment; docs/sidecar.md has the steps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  # Remove this line before Kubernetes 1.30.
  - marker-policy.yaml
patches:
  - path: sidecar.yaml
    target: { kind: Deployment, name: oc-datacenter }
  - path: volumes.yaml
