---
requires_ansible: ">=2.16.0"

action_groups:
  k8s:
    - batch_partition
    - canary_service
    - finalise_routing
    - finalize_routing
    - primary_deployment
    - rollout_adopt
    - rollout_advance
    - rollout_begin
    - rollout_check
    - rollout_conclude
    - rollout_info
    - rollout_object
    - rollout_watchdog
    - traffic_weight

plugin_routing:
  modules:
    finalize_routing:
      redirect: progressive.delivery.finalise_routing
