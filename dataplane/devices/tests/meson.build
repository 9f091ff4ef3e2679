foreach name : ['segmentation', 'coalesce']
  test(name, executable('test-' + name, 'test_' + name + '.c', 'frames.c',
                        dependencies: [devices, cmocka]),
       timeout: 300)
endforeach

test('moderation', executable('test-moderation', 'test_moderation.c', dependencies: [base, cmocka]))

device_rig = declare_dependency(
  link_with: [static_library('device-rig', 'rig.c', dependencies: [devices, cmocka]), test_eal],
  dependencies: [devices, cmocka])

test('memif', executable('test-memif', 'test_memif.c', dependencies: device_rig), timeout: 300)
test('memif-queue', executable('test-memif-queue', 'test_memif_queue.c', dependencies: device_rig),
     timeout: 300)

test('ethdev', executable('test-ethdev', 'test_ethdev.c', link_with: test_eal,
                          link_args: '-Wl,--wrap=rte_eth_stats_get',
                          dependencies: [devices, cmocka]),
     timeout: 300)

simulated = []
foreach name : ['dev_info_get', 'dev_start', 'dev_set_mtu', 'dev_default_mac_addr_set',
                'dev_set_mc_addr_list', 'allmulticast_enable', 'dev_configure', 'dev_vlan_filter']
  simulated += '-Wl,--wrap=rte_eth_' + name
endforeach
test('nics', executable('test-nics', 'test_nics.c', dependencies: device_rig, link_args: simulated),
     suite: 'root', timeout: 300)

test('bond', executable('test-bond', 'test_bond.c', export_dynamic: true,
                        dependencies: [device_rig, cc.find_library('rte_net_ring')]),
     timeout: 300)

test('linux', executable('test-linux', 'test_linux.c', 'frames.c', dependencies: device_rig),
     suite: 'root', timeout: 300)
# tools/memif_bridge runs it.
wire_test = executable('test-wire', 'test_wire.c', dependencies: device_rig,
                       link_args: '-Wl,--wrap=sendmmsg')
