apiVersion: v1
kind: Service
metadata:
  name: streamal
spec:
  # A labeler's lease on an item is known to one replica only.
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: streamal-replicas
spec:
  clusterIP: None
  # A replica that is not ready is the one whose status and metrics you need.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8000, targetPort: http}
