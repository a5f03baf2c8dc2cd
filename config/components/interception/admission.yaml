# Whoever may write a validating webhook configuration could otherwise read or refuse any request, or send it anywhere.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: reseat-intercept
  labels:
    app.kubernetes.io/name: reseat
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: by-reseat
      expression: request.userInfo.username == 'system:serviceaccount:reseat-system:reseat'
  variables:
    - name: webhooks
      expression: object.?webhooks.orValue([])
  validations:
    # Loopback is for an operator that runs beside a local API server.
    - message: reseat's webhook must be the operator's own Service
      expression: |
        variables.webhooks.all(webhook, has(webhook.clientConfig.service)
          ? webhook.clientConfig.service.namespace == 'reseat-system' && webhook.clientConfig.service.name == 'reseat-webhook'
          : webhook.clientConfig.url.matches('^https://127[.]0[.]0[.]1:[0-9]+/')
        )
    - message: reseat's webhook must fail open, within 3 seconds
      expression: variables.webhooks.all(webhook, webhook.failurePolicy == 'Ignore' && webhook.timeoutSeconds <= 3) && size(variables.webhooks) <= 8
    - message: reseat's webhook may see only evictions, and its own probe
      expression: |
        variables.webhooks.all(webhook, webhook.?rules.orValue([]).all(rule,
          rule.apiGroups == [''] && rule.operations == ['CREATE'] && (rule.resources == ['pods/eviction'] || (
            rule.resources == ['configmaps'] && webhook.objectSelector.?matchExpressions.orValue([]).exists(label,
              label.key == 'reseat.dev/eviction-webhook-probe' && label.operator == 'Exists'
            )
          ))
        ))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: reseat-intercept
  labels:
    app.kubernetes.io/name: reseat
spec:
  policyName: reseat-intercept
  validationActions: [Deny]
