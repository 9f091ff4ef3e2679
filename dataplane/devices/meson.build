# A driver, which libdpdk does not name since only this one has calls of its own.
bonding = cc.find_library('rte_net_bond')

devices = declare_dependency(
  link_with: static_library('devices',
    'device.c',
    'pci/drivers.c', 'pci/ethdev.c', 'pci/ethdev_receive.c', 'pci/pci.c',
    'pci/bond.c', 'pci/nic.c', 'pci/nic_multicast.c', 'pci/multicast.c', 'pci/upkeep.c',
    'pci/inline_driver.c', 'pci/inline_ipsec.c',
    'linux/linux.c', 'linux/receive.c', 'linux/transmit.c', 'linux/segmentation.c',
    'linux/coalesce.c', 'linux/transmit_ring.c',
    'memif/memif.c', 'memif/client.c', 'memif/queue.c', 'memif/server.c', 'memif/wakeup.c',
    'memif/socket_file.c',
    dependencies: [net, threads]),
  dependencies: [net, threads, bonding])

if cmocka.found()
  test_eal = static_library('test-eal', 'tests/eal.c', dependencies: devices)
  subdir('tests')
endif
