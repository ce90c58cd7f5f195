{{- include "trellis.defaults" . -}}
{{- /*
Has the new image check the new configuration before anything is changed, so that a mistake fails the upgrade with
Trellis's own message. kubectl knows no hooks, and a cluster without nodes could not run this one.
*/}}
{{- $hook := .Values.configCheck.hook }}
{{- if and (not .Values.webhook.url) (or (eq $hook "Always") (and (eq $hook "Auto") .Values.config (dig "items" list (lookup "v1" "Node" "" "")))) }}
{{- $name := list . "trellis-config-check" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "trellis.metadata" $name }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
{{ include "trellis.metadata" $name }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: trellis
        app.kubernetes.io/component: config-check
    spec:
      {{- include "trellis.hookPod" . | nindent 6 }}
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - name: check
          {{- include "trellis.container" . | nindent 10 }}
          args: [check, --config=/etc/trellis/config.yaml]
          volumeMounts:
            - {name: config, mountPath: /etc/trellis, readOnly: true}
      volumes:
        - name: config
          configMap: {name: trellis-config-check}
{{- end }}
