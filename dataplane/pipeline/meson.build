pipeline = declare_dependency(
  link_with: static_library('pipeline',
    'rx.c', 'classify.c', 'classify_inside.c', 'classify_outside.c', 'classify_to_esp.c',
    'classify_from_esp.c', 'crypto.c', 'crypto_esp.c', 'crypto_inline.c', 'commit.c', 'tx.c',
    'shed.c', 'conveyor.c', 'buffers.c', 'capture.c', 'punt.c', 'fragment.c', 'hold.c', 'idle.c',
    'drops.c', 'drop_samples.c',
    'instance.c', 'punt_queues.c', 'reassembly.c', 'threads.c',
    'capture_filter.c',
    get_option('slow_stage') ? ['slow_stage.c'] : [],
    dependencies: [wireguard, esp, policy, crypto, pcap]),
  dependencies: [wireguard, esp, policy, crypto, pcap])

if cmocka.found()
  foreach name : ['fragments', 'drop_samples']
    test(name, executable('test-' + name, 'tests/test_' + name + '.c', '../control/inject.c',
                          link_with: test_eal, dependencies: [pipeline, cmocka]),
         timeout: 300)
  endforeach
  test('capture-filter', executable('test-capture-filter', 'tests/test_capture_filter.c',
                                    'capture_filter.c', dependencies: [base, pcap, cmocka]))
endif
