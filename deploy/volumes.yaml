apiVersion: apps/v1
kind: Deployment
metadata:
  name: oc-datacenter
spec:
  template:
    spec:
      volumes:
        - name: oc-watchdog-settings
          secret: { secretName: oc-watchdog }
        - name: oc-watchdog-token
          secret: { secretName: oc-watchdog-token }
