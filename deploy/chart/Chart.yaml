apiVersion: v2
name: oc-watchdog
description: Expires overdue OpenCloud bookings and tears down what finished runs leave in Kubernetes and MinIO
type: application
version: 0.4.0
appVersion: 0.4.0
keywords: [opencloud, minio, cleanup]
