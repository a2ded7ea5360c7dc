# For the Prometheus Operator. Add the label by which your Prometheus selects PodMonitors, such as `release`.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: eks-spot
  namespace: kube-system
spec:
  selector:
    matchExpressions:
      # The scaler is either the autoscaler's sidecar, or in a pod of its own.
      - {key: app.kubernetes.io/name, operator: In, values: [cluster-autoscaler, eks-spot]}
  podMetricsEndpoints:
    - port: scaler-metrics
      interval: 30s
      relabelings:
        # EksSpotScalerDown looks for this job.
        - {targetLabel: job, replacement: eks-spot}
