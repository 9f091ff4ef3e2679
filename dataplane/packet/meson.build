packet = declare_dependency(
  link_with: static_library('packet',
    'buffers.c', 'drop_samples.c', 'drops.c', 'fragment.c', 'hold.c', 'inject.c', 'instance.c',
    'punt.c', 'punt_queues.c', 'reassembly.c',
    get_option('slow_stage') ? ['slow_stage.c'] : [],
    dependencies: [policy, crypto]),
  dependencies: [policy, crypto])

if cmocka.found()
  foreach name : ['buffers', 'fragments', 'drop_samples']
    test(name, executable('test-' + name, 'tests/test_' + name + '.c',
                          link_with: test_eal, dependencies: [packet, cmocka]),
         timeout: 300)
  endforeach
endif
