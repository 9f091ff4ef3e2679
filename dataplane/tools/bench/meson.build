trials = declare_dependency(
  link_with: static_library('trials', 'distance.c', 'nic.c', 'stopwatch.c', 'trial.c',
                            dependencies: rig),
  dependencies: rig)

if get_option('benchmarks').allowed()
  executable('pipeline-bench', 'main.c', 'handshake_cost.c', dependencies: trials)
  executable('experiment', 'experiment.c', 'nonces.c', dependencies: trials)
endif
