{{- include "trellis.defaults" . -}}
{{- $on := include "trellis.features" . | fromYaml }}
{{- $parents := include "trellis.parents" . | fromYaml }}
{{- $declared := (include "trellis.declared" . | fromJson).items }}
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
        {{- include "trellis.claims" "oldObject" | nindent 8 }}
  variables:
    {{- include "trellis.guardVariables" . | nindent 4 }}
    {{- include "trellis.changedMarks" . | trim | nindent 4 }}
    - name: whose
      expression: >-
        'Trellis keeps this object for ' + variables.oldAnnotations[?'trellis.garden/parent'].orValue('the cluster')
    - name: changedOwnKeys
      expression: >-
        variables.changedMarks +
        variables.oldAnnotations[?'trellis.garden/labels'].orValue('').split(',').filter(key,
          variables.labels[?key] != variables.oldLabels[?key]) +
        variables.oldAnnotations[?'trellis.garden/annotations'].orValue('').split(',').filter(key,
          variables.annotations[?key] != variables.oldAnnotations[?key] &&
          !(key in ['trellis.garden/keep', 'namespace.gardener.cloud/keep-after-project-deletion']))
    # A Namespace's spec holds only finalizers. Controllers add to an account's lists of Secrets. The fields of a
    # shared companion have a webhook as their guard.
    - name: changedFields
      expression: >-
        variables.isNamespace || 'trellis.garden/shared' in variables.oldLabels ? [] :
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

{{- $marked := deepCopy $companions }}
{{- $_ := set $marked "" (append (get $marked "" | default list) "namespaces" | uniq) }}
{{- range $parents }}
{{- if .enabled }}
{{- $_ := set $marked .group (append (get $marked .group | default list) .resource | uniq) }}
{{- end }}
{{- end }}

{{- if and .Values.guards.marks $on.derive }}
{{ include "trellis.guard" (list . "trellis-marks") }}
  matchConstraints:
    resourceRules:
      {{- include "trellis.guardRules" (list $marked "CREATE, UPDATE") | trim | nindent 6 }}
  matchConditions:
    {{- include "trellis.notExempt" . | nindent 4 }}
  variables:
    {{- include "trellis.guardVariables" . | nindent 4 }}
    {{- include "trellis.changedMarks" . | trim | nindent 4 }}
    - name: claims
      expression: >-
        {{- include "trellis.claims" "object" | nindent 8 }}
    - name: claimed
      expression: >-
        oldObject != null &&
        {{- include "trellis.claims" "oldObject" | nindent 8 }}
  validations:
    - expression: >-
        !(variables.isNamespace || variables.claims || variables.claimed) || variables.changedMarks == [] || variables.trusted
      reason: Forbidden
      messageExpression: >-
        variables.changedMarks[0] + ' is a mark of Trellis, so it cannot be changed or set: leave it as it is'
{{- end }}

{{- if and .Values.guards.pauseAndKeep $on.derive }}
{{- range $declared }}
{{- if .derives }}{{ $_ := set $marked .group (append (get $marked .group | default list) .resource | uniq) }}{{ end }}
{{- end }}
{{ include "trellis.guard" (list . "trellis-pause-and-keep") }}
  matchConstraints:
    resourceRules:
      {{- include "trellis.guardRules" (list $marked "CREATE, UPDATE") | trim | nindent 6 }}
      {{- with include "trellis.deletionRules" . }}
      {{- . | trim | nindent 6 }}
      {{- end }}
  matchConditions:
    {{- include "trellis.notExempt" . | nindent 4 }}
  variables:
    {{- include "trellis.guardVariables" . | nindent 4 }}
    # Trellis puts `kept-home` back, so a `kubectl replace` may drop it.
    - name: changed
      expression: >-
        ['trellis.garden/paused', 'trellis.garden/keep', 'namespace.gardener.cloud/keep-after-project-deletion',
         'trellis.garden/kept-home'].filter(key,
          variables.annotations[?key] != variables.oldAnnotations[?key] &&
          (key != 'trellis.garden/kept-home' || key in variables.annotations))
    - name: orphans
      expression: >-
        object == null ?
          request.?options.?propagationPolicy.orValue('') == 'Orphan' || request.?options.?orphanDependents.orValue(false) == true :
          request.resource.resource + '.' + request.resource.group in {{ include "trellis.parentNames" . }} &&
          'orphan' in object.metadata.?finalizers.orValue([]) &&
          (oldObject == null || !('orphan' in oldObject.metadata.?finalizers.orValue([])))
  validations:
    - expression: object == null || variables.changed == [] || variables.trusted
      reason: Forbidden
      messageExpression: >-
        variables.changed[0] + ' is reserved for users who may override companions.trellis.garden: ask one of them'
    - expression: "!variables.orphans || variables.trusted"
      reason: Forbidden
      message: >-
        orphaning keeps the companions, which is reserved for users who may override companions.trellis.garden: ask one of them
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
        ['project_cr', 'app', 'project.gardener.cloud/name', 'gardener.cloud/role'].filter(key,
          key in variables.labels && variables.oldLabels[?key] != variables.labels[?key] && (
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
{{- $confirmed := dict }}
{{- range $switch, $parent := $parents }}
{{- if or $parent.enabled (get $.Values.crds $switch) }}
{{- $crds = append $crds (printf "%s.%s" $parent.resource $parent.group) }}
{{- end }}
{{- if and $parent.enabled (ne $switch "infrastructures") }}
{{- $_ := set $confirmed $parent.group (append (get $confirmed $parent.group | default list) $parent.resource) }}
{{- end }}
{{- end }}
{{- range $declared }}
{{- if and .derives .isCustom }}{{ $crds = append $crds .name }}{{ end }}
{{- if and .derives .hasHomes }}
{{- $_ := set $confirmed .group (append (get $confirmed .group | default list) .resource) }}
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
      {{- range $group, $resources := $confirmed }}
      - apiGroups: [{{ quote $group }}]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: {{ toJson $resources }}
      {{- end }}
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [namespaces]
  matchConditions:
    {{- include "trellis.notExempt" . | nindent 4 }}
    # Deleting a home loses as much as deleting its parent, and takes the Shoots in it along.
    - name: is-parent-or-home
      expression: >-
        request.resource.resource != 'namespaces' ||
        (!has(oldObject.metadata.deletionTimestamp) &&
         !('trellis.garden/pending' in oldObject.metadata.?labels.orValue({})) &&
         ('trellis.garden/parent' in oldObject.metadata.?annotations.orValue({}) ||
          oldObject.metadata.?labels[?'gardener.cloud/role'].orValue('') == 'project'))
  validations:
    {{- include "trellis.confirmation" "all that is in its namespace" | nindent 4 }}
{{- end }}

{{- if dig "registrations" true .Values.guards }}
{{- /* With wider rules, Trellis's account would be sent objects that it may not read, such as Secrets. */}}
{{ include "trellis.guard" (list . "trellis-registrations") }}
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        resourceNames: [trellis]
  matchConditions:
    - name: is-trellis
      expression: request.userInfo.username == '{{ include "trellis.user" . }}'
  variables:
    - name: hooks
      expression: dyn(object).?webhooks.orValue([])
    - name: oldHooks
      expression: dyn(oldObject).?webhooks.orValue([])
  validations:
    - expression: >-
        ['labels', 'annotations', 'finalizers', 'ownerReferences'].all(field,
          dyn(object.metadata)[?field] == dyn(oldObject.metadata)[?field]) &&
        variables.hooks.map(hook, hook.name) == variables.oldHooks.map(hook, hook.name) &&
        variables.hooks.all(hook, variables.oldHooks.exists(old,
          old.all(field, field in hook) &&
          hook.all(field, field == 'clientConfig' || hook[?field] == old[?field]) &&
          hook.clientConfig.?url == old.clientConfig.?url &&
          ['namespace', 'name', 'port'].all(field,
            hook.clientConfig.?service[?field] == old.clientConfig.?service[?field])))
      reason: Forbidden
      message: Trellis may change only the caBundle and the path of its registrations
{{- end }}
