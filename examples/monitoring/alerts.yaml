# Each rule keeps a `cluster` label if your Prometheus adds one, and drops the pod's, so that a new leader does not
# raise the same alert again.
groups:
  - name: eks-spot-scaler
    rules:
      - alert: EksSpotScalerAbsent
        # The second half is for a Prometheus that holds several clusters.
        expr: |
          absent(eks_spot_leader)
          or (count by (cluster) (count_over_time(eks_spot_leader[6h])) unless on (cluster) eks_spot_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No scaler answers.
          description: Nobody drains interrupted nodes or ranks the groups. Look at the scaler's pods and its scraping.

      - alert: EksSpotScalerDown
        expr: count by (cluster, pod) (up{job="eks-spot"} == 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The scaler in {{ $labels.pod }} does not answer.
          description: Read the container's log with `kubectl logs --previous`.

      - alert: EksSpotScalerRestarting
        expr: max by (cluster, pod) (changes(eks_spot_process_start_time_seconds[30m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: The scaler in {{ $labels.pod }} keeps restarting.
          description: Read the container's log with `kubectl logs --previous`, and see whether it ran out of memory.

      - alert: EksSpotNoLeader
        expr: max by (cluster) (eks_spot_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No scaler holds the Lease.
          description: The replicas run, but none acts. Their logs say why the Lease cannot be had.

      - alert: EksSpotScalerBlind
        expr: |
          max by (cluster) (eks_spot_leader) == 1
          unless on (cluster) time() - eks_spot_last_tick_timestamp_seconds < 120
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The leading scaler has stopped looking at the cluster.
          description: A watch is out of sync, or the state cannot be read or stored. Its log says which.

      - alert: EksSpotGroupsStale
        expr: max by (cluster) (eks_spot_last_tick_timestamp_seconds - eks_spot_groups_timestamp_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The scaler cannot read the Auto Scaling groups.
          description: It makes no move until it can. Its log has AWS's answer.

      - alert: EksSpotWritesFailing
        expr: sum by (cluster, kind) (increase(eks_spot_failed_writes_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The scaler's writes of kind {{ $labels.kind }} keep failing.
          description: Its log has each refusal. Look for a missing right, an admission webhook or a budget.

  - name: eks-spot-autoscaler
    rules:
      - alert: EksSpotAutoscalerStale
        # One rule for old, missing and Initializing, since an autoscaler that keeps restarting goes through all three.
        expr: |
          max by (cluster) (eks_spot_autoscaler_status_readable) == 1
          unless on (cluster) (
            time() - eks_spot_autoscaler_status_timestamp_seconds < 300 and eks_spot_autoscaler_initializing == 0
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The Cluster Autoscaler's status is old, missing, or stuck in Initializing.
          description: Pods may get no nodes, though its health check passes. Look in its log for a missing right.

      - alert: EksSpotAutoscalerUnwatched
        expr: max by (cluster) (eks_spot_autoscaler_status_readable) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The scaler cannot read the Cluster Autoscaler's status.
          description: Let it list and watch the ConfigMap cluster-autoscaler-status in the autoscaler's namespace.

  - name: eks-spot-cost
    rules:
      - alert: EksSpotLastingFallback
        expr: |
          time() - min by (cluster, pool) (eks_spot_shortage_start_timestamp_seconds) > 3600
          and on (cluster, pool) eks_spot_nodes_above_minimum{market="on-demand"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} has been short of spot for over an hour, and runs on-demand nodes.
          description: Give the pool more instance types or zones, or raise the spot quota if the log names one.

      - alert: EksSpotMostlyOnDemand
        # Only a pool with spot groups has a spot series. Groups that no pool made are in brackets, and are left out.
        # The five minutes bridge a change of leader.
        expr: |
          max by (cluster, pool) (max_over_time(eks_spot_nodes_above_minimum{market="on-demand", pool!~"[(].*"}[5m]))
          > max by (cluster, pool) (max_over_time(eks_spot_nodes{market="spot"}[5m]))
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Most of pool {{ $labels.pool }} has been on-demand for six hours.
          description: Its pods have not returned to spot. `eks-spot explain` says what keeps each node.

      - alert: EksSpotPricesStale
        # An on-demand price from a file is good at any age, so that market counts only once its prices are dropped.
        expr: |
          count by (cluster, market) (
            time() - eks_spot_prices_timestamp_seconds{market="spot"} > 1800 or eks_spot_known_prices == 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The scaler's {{ $labels.market }} prices are stale or missing.
          description: Without prices it ranks in the static order and replaces no node. Its log says why it has none.

  - name: eks-spot-nodes
    rules:
      - alert: EksSpotBudgetBypassed
        expr: sum by (cluster) (increase(eks_spot_budgets_bypassed_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A pod was deleted against its disruption budget, as AWS was about to take its node.
          description: The scaler's log names the pod. Give its workload more replicas, or a budget that allows one out.

      - alert: EksSpotInstanceNotJoining
        # The autoscaler ends such an instance five minutes later, backs off, and tries again. The half hour bridges that.
        expr: max by (cluster, pool) (max_over_time(eks_spot_unjoined_instances[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: An instance of pool {{ $labels.pool }} has not joined the cluster in ten minutes.
          description: The scaler's log names it, with the likely causes.

      - alert: EksSpotNodesOverdue
        expr: max by (cluster) (eks_spot_overdue_nodes) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Outdated nodes that are overdue: {{ $value }}."
          description: "`eks-spot explain` says what keeps each node."

      - alert: EksSpotRollStopped
        expr: max by (cluster) (eks_spot_roll_stopped) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The first node of a new version did not join, so the roll has stopped.
          description: The autoscaler's new nodes use that version too. Correct or revert the launch template.
