control_dependencies = [pipeline, dependency('jansson'), dependency('libcap')]
control = declare_dependency(
  link_with: static_library('control',
    'commands/capture.c', 'commands/claims.c', 'commands/commands.c', 'commands/drops.c',
    'commands/endpoints.c', 'commands/ipsec.c', 'commands/nic_status.c', 'commands/peer_state.c',
    'commands/ports.c',
    'commands/sa.c', 'commands/start.c', 'commands/status.c', 'commands/telemetry.c',
    'commands/traffic.c', 'commands/wireguard.c',
    'daemon.c', 'icmp_errors.c', 'log_copy.c', 'offload.c', 'process.c', 'punted.c', 'server.c',
    'closer.c', 'direct_send.c', 'text.c', 'tuntap.c', 'watch.c',
    'neighbour_helper.c', 'peer_condition.c', 'sandbox.c', 'seccomp.c', 'wg_socket.c',
    dependencies: control_dependencies),
  dependencies: control_dependencies)

if cmocka.found()
  foreach name : ['timers', 'timer_model', 'recovery', 'outages']
    test(name, executable('test-' + name, 'tests/test_' + name + '.c', 'tests/world.c',
                          link_with: test_eal, dependencies: [control, route_edits, cmocka]),
         timeout: 300)
  endforeach
  test('direct-send', executable('test-direct-send', 'tests/test_direct_send.c',
                                 link_with: test_eal, dependencies: [control, route_edits, cmocka]))
  test('sandbox', executable('test-sandbox', 'tests/test_sandbox.c', 'sandbox.c', 'seccomp.c',
                             dependencies: [base, threads, cmocka]))
endif
