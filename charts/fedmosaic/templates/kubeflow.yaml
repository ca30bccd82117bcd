{{- range $profile := .Values.kubeflow.profiles }}
{{- $name := printf "%s-%s" $.Release.Namespace $.Release.Name }}
---
# The operator fills it with this namespace's own tokens: a job's, and a viewer's for its InferenceServices.
apiVersion: v1
kind: Secret
metadata: {name: fedmosaic-aggregator, namespace: {{ quote $profile }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}-operator, namespace: {{ quote $profile }}}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fedmosaic-aggregator]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}-operator, namespace: {{ quote $profile }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-operator}
subjects:
  - {kind: ServiceAccount, name: {{ $.Release.Name }}-operator, namespace: {{ $.Release.Namespace }}}
---
# For the serve step, where KServe is installed.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}-pipelines, namespace: {{ quote $profile }}}
rules:
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    verbs: [get, create, patch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}-pipelines, namespace: {{ quote $profile }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-pipelines}
subjects:
  - {kind: ServiceAccount, name: {{ quote $.Values.kubeflow.serviceAccount }}, namespace: {{ quote $profile }}}
{{- end }}
{{- if .Values.kubeflow.profiles }}
---
# For the launch-job step. A FederatedJob names no image, command or Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fedmosaic.metadata" (list . "launcher") | nindent 2 }}
rules:
  - apiGroups: [fedmosaic.io]
    resources: [federatedjobs]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fedmosaic.metadata" (list . "launcher") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-launcher}
subjects:
  {{- range .Values.kubeflow.profiles }}
  - {kind: ServiceAccount, name: {{ quote $.Values.kubeflow.serviceAccount }}, namespace: {{ quote . }}}
  {{- end }}
{{- end }}
