pipeline = declare_dependency(
  link_with: static_library('pipeline',
    'rx.c', 'classify.c', 'crypto.c', 'tx.c',
    'capture.c', 'capture_filter.c', 'conveyor.c', 'drop_record.c', 'for_linux.c', 'idle.c',
    'shed.c', 'threads.c',
    dependencies: [wireguard, esp, pcap]),
  dependencies: [wireguard, esp, pcap])

test('capture-filter', executable('test-capture-filter', 'tests/test_capture_filter.c',
                                  dependencies: [pipeline, cmocka]))
