devices = declare_dependency(
  link_with: static_library('devices',
    'device.c', 'drivers.c', 'ethdev.c', 'ethdev_receive.c', 'pci.c',
    'ethdev_multicast.c', 'ethdev_reset.c', 'multicast.c', 'upkeep.c',
    'inline_driver.c', 'inline_ipsec.c',
    'linux.c', 'linux_receive.c', 'linux_transmit.c', 'offload.c', 'coalesce.c',
    'memif.c', 'memif_client.c', 'memif_queue.c', 'memif_server.c', 'memif_wakeup.c',
    'socket_file.c',
    dependencies: base),
  dependencies: base)

if cmocka.found()
  test_eal = static_library('test-eal', 'tests/eal.c', dependencies: devices)
  memif_bridge = executable('memif-bridge', 'tests/memif_bridge.c',
                            link_with: test_eal, dependencies: devices)
  subdir('tests')
endif
