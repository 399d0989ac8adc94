#!/bin/sh
# Prints a kubeconfig for the account in rbac.yaml, on the cluster that kubectl uses now.
# It holds the account's token and none of your own credentials.
set -eu

# Kubernetes fills in the token a moment after the Secret is created.
token=$(kubectl wait --namespace=default secret/oc-watchdog-token --for='jsonpath={.data.token}' \
  -o 'go-template={{base64decode .data.token}}')
cluster=$(kubectl config view --minify --flatten -o 'jsonpath={.clusters[0].cluster}')
cat <<KUBECONFIG
apiVersion: v1
kind: Config
clusters: [{ name: site, cluster: $cluster }]
users: [{ name: oc-watchdog, user: { token: "$token" } }]
contexts: [{ name: oc-watchdog, context: { cluster: site, user: oc-watchdog } }]
current-context: oc-watchdog
KUBECONFIG
