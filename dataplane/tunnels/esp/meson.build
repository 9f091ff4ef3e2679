aes = cc.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h')
esp = declare_dependency(
  link_with: static_library('esp', 'cipher.c', 'classify.c', 'drops.c', 'icmp_errors.c', 'keys.c', 'mtu.c',
                            'offload.c', 'outside_address.c', 'policy.c', 'sa.c', 'tunnel.c',
                            dependencies: [packet, aes]),
  dependencies: packet)

foreach name : ['cipher', 'sa']
  test('esp-' + name, executable('test-' + name, 'tests/test_' + name + '.c',
                                 dependencies: [esp, cmocka]),
       timeout: 300)
endforeach
