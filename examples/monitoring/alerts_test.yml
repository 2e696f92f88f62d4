# promtool test rules alerts_test.yml
# Each case lists all that fires, so it also shows what must not. Samples are a minute apart.
rule_files: [alerts.yml]

tests:
  - name: a loss fires at once and for an hour, also one from before the first scrape
    interval: 1m
    input_series:
      - { series: 'millrace_start_time_seconds{instance="old"}', values: "-86400x80" }
      - { series: 'millrace_lost_bytes_total{instance="old",block="source.a"}', values: "0x4 120x75" }
      - { series: 'millrace_lost_events_total{instance="old",block="source.a"}', values: "0x4 1x75" }
      - { series: 'millrace_lost_events_total{instance="old",block="source.b"}', values: "0x4 1x75" }
      - { series: 'millrace_lost_batches_total{instance="old",block="channel.c"}', values: "0x4 1x75" }
      - { series: 'millrace_lost_bytes_total{instance="old",block="source.long-ago"}', values: "7x80" }
      - { series: 'millrace_dead_letter_events_total{instance="old",block="sink.out"}', values: "0x4 1x75" }
      - { series: 'millrace_broker_lost_ranges_total{instance="old"}', values: "0x4 1x75" }
      - { series: 'millrace_start_time_seconds{instance="new"}', values: "_x5 290x75" }
      - { series: 'millrace_lost_batches_total{instance="new",block="channel.c"}', values: "_x5 2x75" }
      - { series: 'millrace_lost_bytes_total{instance="new",block="source.sound"}', values: "_x5 0x75" }
      - { series: 'millrace_dead_letter_events_total{instance="new",block="sink.out"}', values: "_x5 3x75" }
      - { series: 'millrace_broker_lost_ranges_total{instance="new"}', values: "_x5 1x75" }
    promql_expr_test:
      - { expr: &firing 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 4m }
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - { value: 1, labels: '{alertname="MillraceDataLost",instance="old",block="source.a"}' }
          - { value: 1, labels: '{alertname="MillraceDataLost",instance="old",block="source.b"}' }
          - { value: 1, labels: '{alertname="MillraceDataLost",instance="old",block="channel.c"}' }
          - { value: 1, labels: '{alertname="MillraceDataLost",instance="new",block="channel.c"}' }
          - { value: 1, labels: '{alertname="MillraceDeadLetters",instance="old",block="sink.out"}' }
          - { value: 1, labels: '{alertname="MillraceDeadLetters",instance="new",block="sink.out"}' }
          - { value: 1, labels: '{alertname="MillraceBrokerRecordsLost",instance="old"}' }
          - { value: 1, labels: '{alertname="MillraceBrokerRecordsLost",instance="new"}' }
      - { expr: *firing, eval_time: 70m }

  - name: lag is summed over partitions and outlasts a change of coordinator
    interval: 1m
    input_series:
      - { series: 'millrace_group_lag_offsets{instance="a",group="slow",topic="logs",partition="0"}', values: "60000x7 stale" }
      - { series: 'millrace_group_lag_offsets{instance="a",group="slow",topic="logs",partition="1"}', values: "60000x7 stale" }
      - { series: 'millrace_group_lag_offsets{instance="b",group="slow",topic="logs",partition="0"}', values: "_x8 60000x20" }
      - { series: 'millrace_group_lag_offsets{instance="b",group="slow",topic="logs",partition="1"}', values: "_x8 60000x20" }
      - { series: 'millrace_group_lag_offsets{instance="a",group="burst",topic="logs",partition="0"}', values: "900000x10 0x20" }
      - { series: 'millrace_source_lag_bytes{instance="a",source="behind"}', values: "300000000x30" }
      - { series: 'millrace_source_lag_bytes{instance="a",source="near"}', values: "1000000x30" }
    promql_expr_test:
      - { expr: *firing, eval_time: 14m }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { value: 1, labels: '{alertname="MillraceGroupLagging",group="slow",topic="logs"}' }
          - { value: 1, labels: '{alertname="MillraceSourceLagging",instance="a",source="behind"}' }
    alert_rule_test:
      - alertname: MillraceGroupLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, group: slow, topic: logs }
            exp_annotations:
              summary: Group slow is 120k offsets behind in logs
              description: Retention deletes records whether or not they were read. Delete a group that is no longer used.

  - name: a group is stalled only if it has members, work and no commits
    interval: 1m
    input_series:
      - { series: 'millrace_group_lag_offsets{group="stuck",topic="logs",partition="0"}', values: "500x30" }
      - { series: 'millrace_group_committed_offset{group="stuck",topic="logs",partition="0"}', values: "9x30" }
      - { series: 'millrace_group_members{group="stuck"}', values: "1x30" }
      - { series: 'millrace_group_lag_offsets{group="busy",topic="logs",partition="0"}', values: "500x30" }
      - { series: 'millrace_group_committed_offset{group="busy",topic="logs",partition="0"}', values: "9+50x30" }
      - { series: 'millrace_group_members{group="busy"}', values: "1x30" }
      - { series: 'millrace_group_lag_offsets{group="nightly",topic="logs",partition="0"}', values: "500x30" }
      - { series: 'millrace_group_committed_offset{group="nightly",topic="logs",partition="0"}', values: "9x30" }
      - { series: 'millrace_group_members{group="nightly"}', values: "0x30" }
      - { series: 'millrace_group_lag_offsets{group="at-a-marker",topic="logs",partition="0"}', values: "1x30" }
      - { series: 'millrace_group_committed_offset{group="at-a-marker",topic="logs",partition="0"}', values: "9x30" }
      - { series: 'millrace_group_members{group="at-a-marker"}', values: "1x30" }
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { value: 1, labels: '{alertname="MillraceGroupStalled",group="stuck",topic="logs"}' }

  - name: a member that stays down fires, and one that restarts does not
    interval: 1m
    input_series:
      - { series: 'up{job="millrace",cluster="east",instance="c"}', values: "1 0x10" }
      - { series: 'up{job="another",instance="d"}', values: "0x10" }
      - { series: 'millrace_cluster_member_up{cluster="east",instance="a",member="3"}', values: "1 0x10" }
      - { series: 'millrace_partition_under_replicated{cluster="east",instance="a",topic="logs",partition="0"}', values: "0 1x10" }
      - { series: 'millrace_partition_under_replicated{cluster="east",instance="b",topic="logs",partition="1"}', values: "0 1x10" }
      - { series: 'millrace_partition_below_min_isr{cluster="east",instance="a",topic="single",partition="0"}', values: "0 1x10" }
      - { series: 'millrace_partition_available{cluster="east",instance="a",topic="single",partition="0"}', values: "1 0x10" }
      - { series: 'up{job="millrace",cluster="west",instance="z"}', values: "1 0 1x10" }
      - { series: 'millrace_cluster_member_up{cluster="west",instance="x",member="3"}', values: "1 0 1x10" }
      - { series: 'millrace_partition_under_replicated{cluster="west",instance="x",topic="logs",partition="0"}', values: "0 1 1 0x10" }
      - { series: 'millrace_partition_below_min_isr{cluster="west",instance="x",topic="logs",partition="0"}', values: "0x10" }
      - { series: 'millrace_partition_available{cluster="west",instance="x",topic="logs",partition="0"}', values: "1x10" }
    promql_expr_test:
      - { expr: *firing, eval_time: 1m }
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { value: 1, labels: '{alertname="MillraceDown",job="millrace",cluster="east",instance="c"}' }
          - { value: 1, labels: '{alertname="MillraceMemberDown",cluster="east",member="3"}' }
          - { value: 1, labels: '{alertname="MillracePartitionsUnderReplicated",cluster="east"}' }
          - { value: 1, labels: '{alertname="MillracePartitionsBelowMinimum",cluster="east"}' }
          - { value: 1, labels: '{alertname="MillracePartitionsUnavailable",cluster="east"}' }

  - name: a pipeline in trouble, beside one that is well
    interval: 1m
    input_series:
      - { series: 'millrace_channel_backlog_bytes{instance="ill",channel="high"}', values: "90x20" }
      - { series: 'millrace_channel_capacity_bytes{instance="ill",channel="high"}', values: "100x20" }
      - { series: 'millrace_channel_time_until_full_seconds{instance="ill",channel="high"}', values: "60x20" }
      - { series: 'millrace_channel_time_until_full_seconds{instance="ill",channel="rising"}', values: "1700-60x20" }
      - { series: 'millrace_channel_working_sinks{instance="ill",channel="high"}', values: "0x20" }
      - { series: 'millrace_block_state{instance="ill",block="sink.out",state="failing"}', values: "1x20" }
      - { series: 'millrace_dead_letter_store_bytes{instance="ill"}', values: "90x20" }
      - { series: 'millrace_dead_letter_store_capacity_bytes{instance="ill"}', values: "100x20" }
      - { series: 'millrace_last_reload_successful{instance="ill"}', values: "0x20" }
      - { series: 'millrace_start_time_seconds{instance="ill"}', values: "0+60x20" }
      - { series: 'millrace_channel_backlog_bytes{instance="well",channel="c"}', values: "50x20" }
      - { series: 'millrace_channel_capacity_bytes{instance="well",channel="c"}', values: "100x20" }
      - { series: 'millrace_channel_time_until_full_seconds{instance="well",channel="c"}', values: "90000x20" }
      - { series: 'millrace_channel_working_sinks{instance="well",channel="c"}', values: "1x20" }
      - { series: 'millrace_block_state{instance="well",block="sink.out",state="failing"}', values: "0x20" }
      - { series: 'millrace_block_state{instance="well",block="sink.out",state="ok"}', values: "1x20" }
      - { series: 'millrace_dead_letter_store_bytes{instance="well"}', values: "10x20" }
      - { series: 'millrace_dead_letter_store_capacity_bytes{instance="well"}', values: "100x20" }
      - { series: 'millrace_last_reload_successful{instance="well"}', values: "1x20" }
      - { series: 'millrace_start_time_seconds{instance="well"}', values: "0x5 300x15" }
    promql_expr_test:
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - { value: 1, labels: '{alertname="MillraceChannelFilling",instance="ill",channel="high"}' }
          - { value: 1, labels: '{alertname="MillraceChannelFilling",instance="ill",channel="rising"}' }
          - { value: 1, labels: '{alertname="MillraceChannelHasNoSink",instance="ill",channel="high"}' }
          - { value: 1, labels: '{alertname="MillraceBlockFailing",instance="ill",block="sink.out",state="failing"}' }
          - { value: 1, labels: '{alertname="MillraceDeadLetterStoreFilling",instance="ill"}' }
          - { value: 1, labels: '{alertname="MillraceReloadRefused",instance="ill"}' }
          - { value: 1, labels: '{alertname="MillraceRestarting",instance="ill"}' }

  - name: a broker in trouble, beside one that is well
    interval: 1m
    input_series:
      - { series: 'millrace_broker_has_controller{instance="ill"}', values: "0x20" }
      - { series: 'millrace_broker_joined{instance="waiting"}', values: "0x20" }
      - { series: 'millrace_broker_view_complete{instance="ill"}', values: "0x20" }
      - { series: 'millrace_broker_dir_writable{instance="ill",dir="/d"}', values: "0x20" }
      - { series: 'millrace_broker_dir_free_bytes{instance="ill",dir="/d"}', values: "5x20" }
      - { series: 'millrace_broker_dir_capacity_bytes{instance="ill",dir="/d"}', values: "100x20" }
      - { series: 'millrace_broker_storage_errors_total{instance="ill"}', values: "0+1x20" }
      - { series: 'millrace_broker_failed_logins_total{instance="ill"}', values: "0+10x20" }
      - { series: 'millrace_monitor_failed_logins_total{instance="guessed"}', values: "0+10x20" }
      - { series: 'millrace_broker_has_controller{instance="well"}', values: "1x20" }
      - { series: 'millrace_broker_joined{instance="well"}', values: "1x20" }
      - { series: 'millrace_broker_view_complete{instance="well"}', values: "1x20" }
      - { series: 'millrace_broker_dir_writable{instance="well",dir="/d"}', values: "1x20" }
      - { series: 'millrace_broker_dir_free_bytes{instance="well",dir="/d"}', values: "50x20" }
      - { series: 'millrace_broker_dir_capacity_bytes{instance="well",dir="/d"}', values: "100x20" }
      - { series: 'millrace_broker_storage_errors_total{instance="well"}', values: "3x20" }
      - { series: 'millrace_monitor_failed_logins_total{instance="well"}', values: "0+1x20" }
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples:
          - { value: 1, labels: '{alertname="MillraceBrokerCutOff",instance="ill"}' }
          - { value: 1, labels: '{alertname="MillraceBrokerCutOff",instance="waiting"}' }
          - { value: 1, labels: '{alertname="MillraceBrokerViewIncomplete",instance="ill"}' }
          - { value: 1, labels: '{alertname="MillraceBrokerRefusesWrites",instance="ill",dir="/d"}' }
          - { value: 1, labels: '{alertname="MillraceBrokerDiskFilling",instance="ill",dir="/d"}' }
          - { value: 1, labels: '{alertname="MillraceBrokerStorageErrors",instance="ill"}' }
          - { value: 1, labels: '{alertname="MillraceLoginsFailing",instance="ill"}' }
          - { value: 1, labels: '{alertname="MillraceLoginsFailing",instance="guessed"}' }
