# promtool test rules alerts.test.yaml
# Time starts at 0, and series have a sample a minute: `0+60x30` is a timestamp that keeps up, `0x30` one that stands.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: The only scaler goes
    interval: 1m
    input_series:
      - {series: 'eks_spot_leader{pod="a"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: EksSpotScalerAbsent, eval_time: 10m, exp_alerts: []}
      - {alertname: EksSpotScalerAbsent, eval_time: 14m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotScalerAbsent", alertstate="firing"}
        eval_time: 17m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotScalerAbsent", alertstate="firing", severity="critical"}
            value: 1

  - name: One cluster of two loses its scalers
    interval: 1m
    input_series:
      - {series: 'eks_spot_leader{pod="a", cluster="east"}', values: 1x10 stale}
      - {series: 'eks_spot_leader{pod="b", cluster="west"}', values: 1x30}
    alert_rule_test:
      - {alertname: EksSpotScalerAbsent, eval_time: 10m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotScalerAbsent", alertstate="firing"}
        eval_time: 17m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotScalerAbsent", alertstate="firing", severity="critical", cluster="east"}
            value: 1

  - name: One replica does not answer
    interval: 1m
    input_series:
      - {series: 'up{job="eks-spot", pod="a"}', values: 1x30}
      - {series: 'up{job="eks-spot", pod="b"}', values: 1x4 0x25}
      - {series: 'up{job="other", pod="c"}', values: 0x30}
    alert_rule_test:
      - {alertname: EksSpotScalerDown, eval_time: 15m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotScalerDown", alertstate="firing"}
        eval_time: 21m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotScalerDown", alertstate="firing", severity="warning", pod="b"}
            value: 1

  - name: One restart is no alert, and three are
    interval: 1m
    input_series:
      - {series: 'eks_spot_process_start_time_seconds{pod="a"}', values: 0x4 300x4 600x4 900x4}
    alert_rule_test:
      - {alertname: EksSpotScalerRestarting, eval_time: 9m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotScalerRestarting", alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotScalerRestarting", alertstate="firing", severity="warning", pod="a"}
            value: 1

  - name: The Lease changes hands, and later nobody has it
    interval: 1m
    input_series:
      - {series: 'eks_spot_leader{pod="a"}', values: 1x4 0x25}
      - {series: 'eks_spot_leader{pod="b"}', values: 0x5 1x9 0x14}
    alert_rule_test:
      - {alertname: EksSpotNoLeader, eval_time: 12m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotNoLeader", alertstate="firing"}
        eval_time: 22m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotNoLeader", alertstate="firing", severity="critical"}
            value: 1

  - name: The leader stops ticking
    interval: 1m
    input_series:
      - {series: 'eks_spot_leader{pod="a"}', values: 1x40}
      - {series: 'eks_spot_leader{pod="b"}', values: 0x40}
      - {series: 'eks_spot_last_tick_timestamp_seconds{pod="a"}', values: 0+60x15 900x25}
    alert_rule_test:
      - {alertname: EksSpotScalerBlind, eval_time: 20m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotScalerBlind", alertstate="firing"}
        eval_time: 28m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotScalerBlind", alertstate="firing", severity="critical"}
            value: 1

  - name: The leader never ticks
    interval: 1m
    input_series:
      - {series: 'eks_spot_leader{pod="a"}', values: 1x15}
    alert_rule_test:
      - {alertname: EksSpotScalerBlind, eval_time: 5m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotScalerBlind", alertstate="firing"}
        eval_time: 11m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotScalerBlind", alertstate="firing", severity="critical"}
            value: 1

  - name: AWS stops answering
    interval: 1m
    input_series:
      - {series: 'eks_spot_last_tick_timestamp_seconds{pod="a"}', values: 0+60x30}
      - {series: 'eks_spot_groups_timestamp_seconds{pod="a"}', values: 0+60x10 600x20}
    alert_rule_test:
      - {alertname: EksSpotGroupsStale, eval_time: 15m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotGroupsStale", alertstate="firing"}
        eval_time: 22m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotGroupsStale", alertstate="firing", severity="warning"}
            value: 1

  - name: One failed write is no alert, and a run of them is
    interval: 1m
    input_series:
      - {series: 'eks_spot_failed_writes_total{kind="event"}', values: 0x2 1x40}
      - {series: 'eks_spot_failed_writes_total{kind="resize"}', values: 0x10 1+1x30}
    alert_rule_test:
      - {alertname: EksSpotWritesFailing, eval_time: 25m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotWritesFailing", alertstate="firing"}
        eval_time: 35m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotWritesFailing", alertstate="firing", severity="warning", kind="resize"}
            value: 1

  - name: The autoscaler stops writing its status
    interval: 1m
    input_series:
      - {series: 'eks_spot_autoscaler_status_readable', values: 1x30}
      - {series: 'eks_spot_autoscaler_status_timestamp_seconds', values: 0+60x15 900x15}
      - {series: 'eks_spot_autoscaler_initializing', values: 0x30}
    alert_rule_test:
      - {alertname: EksSpotAutoscalerStale, eval_time: 19m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotAutoscalerStale", alertstate="firing"}
        eval_time: 26m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotAutoscalerStale", alertstate="firing", severity="critical"}
            value: 1

  - name: The status is missing
    interval: 1m
    input_series:
      - {series: 'eks_spot_autoscaler_status_readable', values: 1x10}
    alert_rule_test:
      - {alertname: EksSpotAutoscalerStale, eval_time: 3m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotAutoscalerStale", alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotAutoscalerStale", alertstate="firing", severity="critical"}
            value: 1

  - name: The status is fresh, but stays Initializing
    interval: 1m
    input_series:
      - {series: 'eks_spot_autoscaler_status_readable', values: 1x10}
      - {series: 'eks_spot_autoscaler_status_timestamp_seconds', values: 0+60x10}
      - {series: 'eks_spot_autoscaler_initializing', values: 1x10}
    alert_rule_test:
      - {alertname: EksSpotAutoscalerStale, eval_time: 3m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotAutoscalerStale", alertstate="firing"}
        eval_time: 6m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotAutoscalerStale", alertstate="firing", severity="critical"}
            value: 1

  - name: The autoscaler restarts once
    interval: 1m
    input_series:
      - {series: 'eks_spot_autoscaler_status_readable', values: 1x15}
      - {series: 'eks_spot_autoscaler_status_timestamp_seconds', values: 0 60 stale 180+60x12}
      - {series: 'eks_spot_autoscaler_initializing', values: 0 0 stale 1 1 0x10}
    alert_rule_test:
      - {alertname: EksSpotAutoscalerStale, eval_time: 7m, exp_alerts: []}
      - {alertname: EksSpotAutoscalerStale, eval_time: 15m, exp_alerts: []}

  - name: The autoscaler keeps restarting
    interval: 1m
    input_series:
      - {series: 'eks_spot_autoscaler_status_readable', values: 1x7}
      - {series: 'eks_spot_autoscaler_status_timestamp_seconds', values: 0 stale 120 stale 240 stale 360 stale}
      - {series: 'eks_spot_autoscaler_initializing', values: 1 stale 1 stale 1 stale 1 stale}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotAutoscalerStale", alertstate="firing"}
        eval_time: 7m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotAutoscalerStale", alertstate="firing", severity="critical"}
            value: 1

  - name: A status that cannot be read is not called stale
    interval: 1m
    input_series:
      - {series: 'eks_spot_autoscaler_status_readable', values: 0x40}
    alert_rule_test:
      - {alertname: EksSpotAutoscalerStale, eval_time: 40m, exp_alerts: []}

  - name: The status cannot be read
    interval: 1m
    input_series:
      - {series: 'eks_spot_autoscaler_status_readable', values: 1x35 0x35}
    alert_rule_test:
      - {alertname: EksSpotAutoscalerUnwatched, eval_time: 50m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotAutoscalerUnwatched", alertstate="firing"}
        eval_time: 68m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotAutoscalerUnwatched", alertstate="firing", severity="warning"}
            value: 1

  - name: Of two pools that are short of spot, one pays for on-demand
    interval: 1m
    input_series:
      - {series: 'eks_spot_shortage_start_timestamp_seconds{pool="general"}', values: 0x80 stale}
      - {series: 'eks_spot_nodes_above_minimum{pool="general", market="on-demand"}', values: 3x90}
      - {series: 'eks_spot_shortage_start_timestamp_seconds{pool="waits"}', values: 0x90}
      - {series: 'eks_spot_nodes_above_minimum{pool="waits", market="on-demand"}', values: 0x90}
      - {series: 'eks_spot_nodes_above_minimum{pool="plenty", market="on-demand"}', values: 2x90}
    alert_rule_test:
      - {alertname: EksSpotLastingFallback, eval_time: 55m, exp_alerts: []}
      - {alertname: EksSpotLastingFallback, eval_time: 85m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotLastingFallback", alertstate="firing"}
        eval_time: 70m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotLastingFallback", alertstate="firing", severity="warning", pool="general"}
            value: 1

  - name: A pool stays on-demand through a change of leader
    interval: 1m
    input_series:
      - {series: 'eks_spot_nodes_above_minimum{pool="stuck", market="on-demand"}', values: 3x100 stale 3x270}
      - {series: 'eks_spot_nodes{pool="stuck", market="spot"}', values: 0x100 stale 0x270}
      - {series: 'eks_spot_nodes_above_minimum{pool="fine", market="on-demand"}', values: 1x370}
      - {series: 'eks_spot_nodes{pool="fine", market="spot"}', values: 9x370}
      - {series: 'eks_spot_nodes_above_minimum{pool="no-spot", market="on-demand"}', values: 5x370}
      - {series: 'eks_spot_nodes_above_minimum{pool="(other groups)", market="on-demand"}', values: 5x370}
      - {series: 'eks_spot_nodes{pool="(other groups)", market="spot"}', values: 0x370}
    alert_rule_test:
      - {alertname: EksSpotMostlyOnDemand, eval_time: 5h, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotMostlyOnDemand", alertstate="firing"}
        eval_time: 365m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotMostlyOnDemand", alertstate="firing", severity="warning", pool="stuck"}
            value: 1

  - name: Spot prices age, while old on-demand prices hold
    interval: 1m
    input_series:
      - {series: 'eks_spot_prices_timestamp_seconds{market="spot"}', values: 0+60x50 3000x50}
      - {series: 'eks_spot_known_prices{market="spot"}', values: 90x100}
      - {series: 'eks_spot_prices_timestamp_seconds{market="on-demand"}', values: 1x100}
      - {series: 'eks_spot_known_prices{market="on-demand"}', values: 700x100}
    alert_rule_test:
      - {alertname: EksSpotPricesStale, eval_time: 75m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotPricesStale", alertstate="firing"}
        eval_time: 98m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotPricesStale", alertstate="firing", severity="warning", market="spot"}
            value: 1

  - name: There are no on-demand prices
    interval: 1m
    input_series:
      - {series: 'eks_spot_prices_timestamp_seconds{market="on-demand"}', values: 0x20}
      - {series: 'eks_spot_known_prices{market="on-demand"}', values: 0x20}
    alert_rule_test:
      - {alertname: EksSpotPricesStale, eval_time: 10m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotPricesStale", alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotPricesStale", alertstate="firing", severity="warning", market="on-demand"}
            value: 1

  - name: One pod is deleted against its budget
    interval: 1m
    input_series:
      - {series: 'eks_spot_budgets_bypassed_total', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: EksSpotBudgetBypassed, eval_time: 9m, exp_alerts: []}
      - {alertname: EksSpotBudgetBypassed, eval_time: 30m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotBudgetBypassed", alertstate="firing"}
        eval_time: 11m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotBudgetBypassed", alertstate="firing", severity="warning"}
            value: 1

  - name: An instance does not join, and the autoscaler ends it
    interval: 1m
    input_series:
      - {series: 'eks_spot_unjoined_instances{pool="general", market="spot"}', values: 0x9 1x4 0x40}
    alert_rule_test:
      - {alertname: EksSpotInstanceNotJoining, eval_time: 9m, exp_alerts: []}
      - {alertname: EksSpotInstanceNotJoining, eval_time: 50m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotInstanceNotJoining", alertstate="firing"}
        eval_time: 35m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotInstanceNotJoining", alertstate="firing", severity="warning", pool="general"}
            value: 1

  - name: Nodes become overdue
    interval: 1m
    input_series:
      - {series: 'eks_spot_overdue_nodes', values: 0x20 2x20}
    alert_rule_test:
      - {alertname: EksSpotNodesOverdue, eval_time: 20m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotNodesOverdue", alertstate="firing"}
        eval_time: 38m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotNodesOverdue", alertstate="firing", severity="warning"}
            value: 1

  - name: The roll stops, and goes on
    interval: 1m
    input_series:
      - {series: 'eks_spot_roll_stopped', values: 0x9 1x9 0x5}
    alert_rule_test:
      - {alertname: EksSpotRollStopped, eval_time: 9m, exp_alerts: []}
      - {alertname: EksSpotRollStopped, eval_time: 22m, exp_alerts: []}
    promql_expr_test:
      - expr: ALERTS{alertname="EksSpotRollStopped", alertstate="firing"}
        eval_time: 16m
        exp_samples:
          - labels: ALERTS{alertname="EksSpotRollStopped", alertstate="firing", severity="critical"}
            value: 1
