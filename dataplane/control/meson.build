control_dependencies = [pipeline, dependency('jansson'), dependency('libcap')]
control = declare_dependency(
  link_with: static_library('control',
    'card_status.c', 'command_capture.c', 'command_claims.c', 'command_endpoints.c',
    'command_drops.c', 'command_ipsec.c', 'command_peer_state.c',
    'command_sa.c', 'command_start.c', 'command_traffic.c',
    'command_status.c', 'command_telemetry.c', 'command_wireguard.c', 'commands.c', 'daemon.c',
    'icmp_errors.c', 'log_copy.c', 'mail.c', 'offload.c', 'process.c', 'server.c', 'text.c', 'twin.c', 'watch.c',
    'neighbour_helper.c', 'peer_condition.c', 'sandbox.c', 'seccomp.c', 'wg_socket.c',
    dependencies: control_dependencies),
  # The libraries below call back into it.
  sources: files('inject.c'),
  dependencies: control_dependencies)

if cmocka.found()
  foreach name : ['timers', 'timer_model', 'recovery', 'outages']
    test(name, executable('test-' + name, 'tests/test_' + name + '.c', 'tests/world.c',
                          'icmp_errors.c', 'inject.c', 'mail.c', 'peer_condition.c',
                          link_with: test_eal, dependencies: [pipeline, cmocka]),
         timeout: 300)
  endforeach
  test('sandbox', executable('test-sandbox', 'tests/test_sandbox.c', 'sandbox.c', 'seccomp.c',
                             dependencies: [base, threads, cmocka]))
endif
