# A server beside one application. It listens on the pod's loopback: use `kubectl port-forward deploy/shop 7433`.
#   kubectl create secret generic jlume-token --from-literal=token="$(openssl rand -hex 32)"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: shop }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shop }
    spec:
      shareProcessNamespace: true
      # As the application's own user, jlume needs no capability.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: shop
          image: registry.example.com/shop:1.0
          env:
            - { name: OTEL_SERVICE_NAME, value: shop }
        - name: jlume
          image: registry.example.com/jlume:0.1.0
          command: [jlume, serve, --data-dir=/var/lib/jlume, --token-file=/etc/jlume/token, --config=/etc/jlume/jlume.toml]
          resources:
            requests: { cpu: 20m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: jlume-data, mountPath: /var/lib/jlume }
            - { name: jlume-tmp, mountPath: /tmp }
            - { name: jlume-settings, mountPath: /etc/jlume, readOnly: true }
      volumes:
        - { name: jlume-data, emptyDir: {} }
        - { name: jlume-tmp, emptyDir: {} }
        - name: jlume-settings
          projected:
            defaultMode: 0440
            sources: [{ secret: { name: jlume-token } }, { configMap: { name: jlume } }]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: jlume
data:
  # The default seccomp profile denies perf to a container without capabilities.
  jlume.toml: |
    continuous.fallback = true
