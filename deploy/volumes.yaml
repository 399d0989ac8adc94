apiVersion: apps/v1
kind: Deployment
metadata:
  name: oc-datacenter
spec:
  template:
    spec:
      # Optional, or a missing Secret would keep oc-datacenter's pod from starting.
      volumes:
        - name: oc-watchdog-settings
          secret: { secretName: oc-watchdog, optional: true }
        - name: oc-watchdog-token
          secret: { secretName: oc-watchdog-token, optional: true }
