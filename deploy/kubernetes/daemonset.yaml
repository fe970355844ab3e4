# One server on each node, for every JVM there. Push the image of deploy/Dockerfile to your registry, then:
#   kubectl create secret generic jlume-token --from-literal=token="$(openssl rand -hex 32)"
#   kubectl create secret tls jlume-tls --cert cert.pem --key key.pem
# The namespace must allow the Pod Security level `privileged`, for hostPID.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: jlume
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: jlume }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jlume }
    spec:
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: jlume
          image: registry.example.com/jlume:0.1.0
          command:
            - jlume
            - serve
            - --listen=0.0.0.0:7433
            - --data-dir=/var/lib/jlume
            - --token-file=/etc/jlume/token/token
            - --tls-cert=/etc/jlume/tls/tls.crt
            - --tls-key=/etc/jlume/tls/tls.key
          ports:
            - { name: https, containerPort: 7433 }
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 50m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: { type: RuntimeDefault }
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE, PERFMON, DAC_READ_SEARCH, SYSLOG, IPC_LOCK, SETUID, SETGID, KILL]
          volumeMounts:
            - { name: data, mountPath: /var/lib/jlume }
            - { name: tmp, mountPath: /tmp }
            - { name: token, mountPath: /etc/jlume/token, readOnly: true }
            - { name: tls, mountPath: /etc/jlume/tls, readOnly: true }
      volumes:
        - { name: data, hostPath: { path: /var/lib/jlume, type: DirectoryOrCreate } }
        - { name: tmp, emptyDir: {} }
        - { name: token, secret: { secretName: jlume-token, defaultMode: 0400 } }
        - { name: tls, secret: { secretName: jlume-tls, defaultMode: 0400 } }
