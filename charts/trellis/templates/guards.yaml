{{- $on := include "trellis.features" . | fromYaml }}
{{- $parents := include "trellis.parents" . | fromYaml }}
{{- $companions := include "trellis.companionResources" . | fromYaml }}

{{- if and .Values.guards.companions $companions }}
{{ include "trellis.guard" (list . "trellis-companions") }}
  matchConstraints:
    objectSelector:
      matchLabels:
        app.kubernetes.io/managed-by: trellis
    resourceRules:
      {{- include "trellis.guardRules" (list $companions "UPDATE, DELETE") | trim | nindent 6 }}
  matchConditions:
    {{- include "trellis.notExempt" . | nindent 4 }}
    - name: is-companion
      expression: >-
        ['trellis.garden/parent', 'trellis.garden/definition'].exists(key, key in oldObject.metadata.?annotations.orValue({}))
  variables:
    {{- include "trellis.guardVariables" . | nindent 4 }}
    {{- include "trellis.changedMarks" . | trim | nindent 4 }}
    - name: whose
      expression: >-
        'Trellis keeps this object for ' + variables.oldAnnotations[?'trellis.garden/parent'].orValue('the cluster')
    - name: changedOwnKeys
      expression: >-
        variables.changedMarks +
        variables.changedLabels.filter(key, key in variables.oldAnnotations[?'trellis.garden/labels'].orValue('').split(',')) +
        variables.changedAnnotations.filter(key,
          key in variables.oldAnnotations[?'trellis.garden/annotations'].orValue('').split(',') &&
          !(key in ['trellis.garden/keep', 'namespace.gardener.cloud/keep-after-project-deletion']))
    # A Namespace's spec holds only finalizers. Controllers add to an account's lists of Secrets.
    - name: changedFields
      expression: >-
        request.resource.group == '' && request.resource.resource == 'namespaces' ? [] :
        (object.filter(field, !(field in oldObject)) +
         oldObject.filter(field, !(field in object) || object[field] != oldObject[field])).filter(field,
          !(field in ['apiVersion', 'kind', 'metadata', 'status']) &&
          !(request.resource.resource == 'serviceaccounts' && field in ['secrets', 'imagePullSecrets'] &&
            oldObject[?field].orValue([]).all(item, item in object[?field].orValue([]))))
    # An adopted object has other writers. Changing a field takes it from its manager, which shows here.
    - name: leavesOwnFields
      expression: >-
        'trellis.garden/adopted' in variables.oldAnnotations &&
        object.metadata.?managedFields.orValue([]).filter(entry, entry.?manager.orValue('') == 'trellis') ==
        oldObject.metadata.?managedFields.orValue([]).filter(entry, entry.?manager.orValue('') == 'trellis')
  validations:
    - expression: object != null || has(oldObject.metadata.deletionTimestamp) || variables.trusted
      reason: Forbidden
      messageExpression: "variables.whose + ', so it cannot be deleted: it goes when its parent does'"
    - expression: object == null || variables.changedOwnKeys == [] || variables.trusted
      reason: Forbidden
      messageExpression: >-
        variables.whose + ', so ' + variables.changedOwnKeys[0] + ' cannot be changed: labels and annotations of your own can'
    - expression: object == null || variables.changedFields == [] || variables.leavesOwnFields || variables.trusted
      reason: Forbidden
      messageExpression: >-
        variables.whose + ', so ' + variables.changedFields[0] + ' cannot be changed: change the parent, or add an object of your own'
    # The garbage collector would delete it along with that owner.
    - expression: >-
        object == null || object.metadata.?ownerReferences.orValue([]).all(owner,
          oldObject.metadata.?ownerReferences.orValue([]).exists(old, old.uid == owner.uid)) || variables.trusted
      reason: Forbidden
      messageExpression: "variables.whose + ', so it cannot get an owner reference'"
{{- end }}

{{- if and .Values.guards.marks $on.derive }}
{{- $marked := deepCopy $companions }}
{{- $_ := set $marked "" (append (get $marked "" | default list) "namespaces" | uniq) }}
{{- range $parents }}
{{- if .enabled }}
{{- $_ := set $marked .group (append (get $marked .group | default list) .resource | uniq) }}
{{- end }}
{{- end }}
{{ include "trellis.guard" (list . "trellis-marks") }}
  matchConstraints:
    resourceRules:
      {{- include "trellis.guardRules" (list $marked "CREATE, UPDATE") | trim | nindent 6 }}
  matchConditions:
    {{- include "trellis.notExempt" . | nindent 4 }}
  variables:
    {{- include "trellis.guardVariables" . | nindent 4 }}
    {{- include "trellis.changedMarks" . | trim | nindent 4 }}
  validations:
    - expression: variables.changedMarks == [] || variables.trusted
      reason: Forbidden
      messageExpression: >-
        variables.changedMarks[0] + ' is a mark of Trellis, so it cannot be changed or set: leave it as it is, and remove it from a copy'
{{- end }}

{{- $kubexcloud := and $on.projectNamespace $parents.kubexcloudProjects.enabled }}
{{- $gardener := and $on.projectNamespace $parents.gardenerProjects.enabled }}
{{- if and .Values.guards.projectLabels (or $kubexcloud $gardener $on.shootNamespace) }}
{{ include "trellis.guard" (list . "trellis-project-labels") }}
  matchConstraints:
    resourceRules:
      {{- include "trellis.guardRules" (list (dict "" (list "namespaces")) "CREATE, UPDATE") | trim | nindent 6 }}
  matchConditions:
    {{- include "trellis.notExempt" . | nindent 4 }}
  variables:
    {{- include "trellis.guardVariables" . | nindent 4 }}
    - name: claims
      expression: >-
        variables.labels.filter(key, variables.oldLabels[?key] != variables.labels[?key] && (
          {{- if $kubexcloud }}
          key == 'project_cr' || (key == 'app' && variables.labels[key] == 'kxc' && 'project_cr' in variables.labels) ||
          {{- end }}
          {{- if $gardener }}
          key == 'project.gardener.cloud/name' || (key == 'gardener.cloud/role' && variables.labels[key] == 'project') ||
          {{- end }}
          {{- if $on.shootNamespace }}
          (key == 'gardener.cloud/role' && variables.labels[key] == 'shoot') ||
          {{- end }}
          false))
  validations:
    - expression: variables.claims == [] || variables.trusted
      reason: Forbidden
      messageExpression: >-
        'the label ' + variables.claims[0] + ' says whose a namespace is, so it cannot be changed or set: create a Project or Shoot, and Trellis makes its namespace'
{{- end }}

{{- $crds := list }}
{{- $confirmed := list }}
{{- range $switch, $parent := $parents }}
{{- if or $parent.enabled (get $.Values.crds $switch) }}
{{- $crds = append $crds (printf "%s.%s" $parent.resource $parent.group) }}
{{- end }}
{{- if and $parent.enabled (eq $parent.group "core.gardener.cloud") }}
{{- $confirmed = append $confirmed $parent.resource }}
{{- end }}
{{- end }}

{{- if and .Values.guards.crdDeletion $crds }}
{{ include "trellis.guard" (list . "trellis-crd-deletion") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [customresourcedefinitions]
  matchConditions:
    # Not `resourceNames`: the deletion of a collection has no name.
    - name: is-parent-kind
      expression: oldObject.metadata.name in {{ toJson $crds }}
  validations:
    {{- include "trellis.confirmation" "every object of this kind" | nindent 4 }}
{{- end }}

{{- if and .Values.guards.parentDeletion $confirmed }}
{{ include "trellis.guard" (list . "trellis-parent-deletion") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [core.gardener.cloud]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: {{ toJson $confirmed }}
  matchConditions:
    {{- include "trellis.notExempt" . | nindent 4 }}
  validations:
    {{- include "trellis.confirmation" "its namespace" | nindent 4 }}
{{- end }}
