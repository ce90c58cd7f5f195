{{- include "trellis.defaults" . -}}
{{- if not .Values.webhook.url }}
{{- $tlsSecret := include "trellis.tlsSecret" . }}
{{- $clientCA := .Values.webhook.clientCAConfigMap }}
{{- $address := .Values.listen.address }}
{{- $address = contains ":" $address | ternary (printf "[%s]" $address) $address -}}
apiVersion: apps/v1
kind: Deployment
{{ include "trellis.metadata" (list . "trellis") }}
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: 3
  # Time for every node to learn of a new pod before an old one goes.
  minReadySeconds: 3
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- /* On the node's network, a new pod may need an old one's ports. */}}
      maxSurge: {{ ternary 0 1 .Values.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
  selector:
    matchLabels:
      {{- include "trellis.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "trellis.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "trellis.configFile" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "trellis.pod" . | nindent 6 }}
      serviceAccountName: trellis
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 25 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "trellis.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: trellis
          {{- include "trellis.container" . | nindent 10 }}
          args:
            - serve
            - --config=/etc/trellis/config/config.yaml
            - --listen={{ $address }}:{{ include "trellis.webhookPort" . }}
            - --metrics-listen={{ $address }}:{{ include "trellis.metricsPort" . }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            {{- if $tlsSecret }}
            - --tls-cert-file=/etc/trellis/tls/tls.crt
            - --tls-key-file=/etc/trellis/tls/tls.key
            {{- end }}
            {{- if $clientCA }}
            - --client-ca-file=/etc/trellis/client-ca/ca.crt
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: RUST_LOG
              value: {{ quote .Values.logLevel }}
          ports:
            - name: webhook
              containerPort: {{ include "trellis.webhookPort" . }}
              protocol: TCP
            - name: metrics
              containerPort: {{ include "trellis.metricsPort" . }}
              protocol: TCP
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: config, mountPath: /etc/trellis/config, readOnly: true}
            {{- if $tlsSecret }}
            - {name: tls, mountPath: /etc/trellis/tls, readOnly: true}
            {{- end }}
            {{- if $clientCA }}
            - {name: client-ca, mountPath: /etc/trellis/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: trellis}
        {{- with $tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $clientCA }}
        - name: client-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
---
apiVersion: v1
kind: Service
{{ include "trellis.metadata" (list . "trellis") }}
spec:
  selector:
    {{- include "trellis.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
    - {name: metrics, port: 8080, targetPort: metrics, protocol: TCP}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "trellis.metadata" (list . "trellis") }}
spec:
  maxUnavailable: 1
  # Pods that crash must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "trellis.selector" . | nindent 6 }}
{{- end }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "trellis.clusterMetadata" (list . "trellis") }}
value: 1000000000
description: Writes to Projects, Shoots and Infrastructures fail while Trellis has no pod.
{{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "trellis.metadata" (list . "trellis") }}
spec:
  podSelector:
    matchLabels:
      {{- include "trellis.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: webhook, protocol: TCP}]
      from: {{ toJson .Values.networkPolicy.apiServer }}
    - ports: [{port: metrics, protocol: TCP}]
      {{- with .Values.networkPolicy.metrics }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
