pipeline = declare_dependency(
  link_with: static_library('pipeline',
    'rx.c', 'classify.c', 'classify_inside.c', 'classify_outside.c', 'classify_to_esp.c',
    'classify_from_esp.c', 'crypto.c', 'crypto_esp.c', 'crypto_inline.c', 'commit.c', 'tx.c',
    'shed.c', 'conveyor.c', 'buffers.c', 'capture.c', 'divert.c', 'fragment.c', 'hold.c', 'idle.c',
    'lane.c', 'mailbox.c', 'reassembly.c', 'threads.c', '../ports/port.c',
    'capture_filter.c',
    get_option('slow_stage') ? ['slow_stage.c'] : [],
    dependencies: [wireguard, esp, devices, crypto, pcap]),
  dependencies: [wireguard, esp, devices, crypto, pcap])

if cmocka.found()
  test('fragments', executable('test-fragments', 'tests/test_fragments.c',
                               link_with: test_eal, dependencies: [pipeline, cmocka]),
       timeout: 300)
endif
