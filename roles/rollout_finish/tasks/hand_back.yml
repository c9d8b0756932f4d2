---
# Both endings share this tail. The workload is whole by now.
- name: hand_back | Restore the routes
  progressive.delivery.finalise_routing:

- name: hand_back | Remove the copy or the hold
  progressive.delivery.batch_partition:
    state: absent
