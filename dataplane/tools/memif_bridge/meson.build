if cmocka.found()
  memif_bridge = executable('memif-bridge', 'memif_bridge.c',
                            link_with: test_eal, dependencies: devices)
  test('wire', wire_test, args: memif_bridge, suite: 'root', timeout: 300)
endif
