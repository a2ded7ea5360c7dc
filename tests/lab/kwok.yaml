# What kwok does for pods, in place of a kubelet. Starting and stopping take time, so that an outage would show.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-starts}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Pending]}
  delay:
    durationMilliseconds: 500
    durationFrom: {expressionFrom: '.metadata.annotations["lab/start-time"]'}
  next:
    patches:
      - subresource: status
        type: json
        # kwok may play this again from a stale copy, which without the test would revive a pod that has finished.
        template: |
          - {op: test, path: /status/phase, value: Pending}
          - {op: add, path: /status/phase, value: Running}
          - {op: add, path: /status/startTime, value: {{ Now | Quote }} }
          {{ if and .metadata.annotations (index .metadata.annotations "lab/has-ip") }}
          - op: add
            path: /status/podIP
            value: {{ PodIPWith .spec.nodeName false .metadata.uid .metadata.name .metadata.namespace | Quote }}
          {{ end }}
          - op: add
            path: /status/conditions
            value:
              - {type: Ready, status: "True", lastTransitionTime: {{ Now | Quote }} }
            {{ range .status.conditions }}{{ if ne .type "Ready" }}
              - {{ toJson . }}
            {{ end }}{{ end }}
          - op: add
            path: /status/containerStatuses
            value:
            {{ range .spec.containers }}
              - name: {{ .name | Quote }}
                image: {{ .image | Quote }}
                ready: true
                restartCount: 0
                state: {running: {} }
            {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-stops}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
  delay: {durationMilliseconds: 2000}
  next: {delete: true}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-becomes-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  delay: {durationMilliseconds: 2000}
  next:
    statusTemplate: |
      conditions:
        - type: Ready
          status: "True"
          reason: KubeletReady
          lastHeartbeatTime: {{ Now | Quote }}
          lastTransitionTime: {{ Now | Quote }}
