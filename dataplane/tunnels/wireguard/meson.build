wireguard = declare_dependency(
  link_with: static_library('wireguard',
    'allowed_ips.c', 'cookie.c', 'handshake.c', 'keypair.c', 'noise.c', 'peer.c', 'schedule.c',
    'session.c', 'source_limit.c', 'timers.c', 'timestamp.c', 'tunnel.c',
    'classify.c', 'drops.c', 'learned.c', 'output.c', 'pacer.c', 'solicited.c',
    dependencies: [packet, sodium, dependency('libb2')]),
  dependencies: [packet, sodium])

foreach name : ['cookie']
  test(name, executable('test-' + name, 'tests/test_' + name + '.c',
                        dependencies: [wireguard, cmocka]),
       timeout: 300)
endforeach
