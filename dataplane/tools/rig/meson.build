rig = declare_dependency(
  link_with: static_library('rig', 'rig.c', 'traffic.c', dependencies: [control, route_edits]),
  dependencies: [control, route_edits])

threads_test = executable('test-threads', 'test_threads.c', dependencies: [rig, cmocka])
foreach name : ['order-1+1', 'order-1+5', 'order-2+3', 'order-3+8', 'order-rss',
                'copies-pipeline', 'copies-rss', 'burst', 'spared', 'tagged-spared', 'roaming',
                'overload-single', 'overload-rss', 'overload-pipeline',
                'blocked-single', 'blocked-pipeline', 'stalls', 'latency-buckets',
                'esp-order-2+3', 'esp-order-rss', 'esp-copies-pipeline', 'esp-copies-rss',
                'esp-last-numbers']
  test(name, threads_test, args: name, suite: 'threads', timeout: 300)
endforeach

churn_test = executable('test-churn', 'test_churn.c', dependencies: [rig, cmocka])
foreach mode : ['pipeline', 'rss']
  foreach protocol : ['wireguard', 'esp']
    test('churn-@0@-@1@'.format(mode, protocol), churn_test, args: [mode, protocol],
         suite: 'threads', timeout: 300)
  endforeach
endforeach

ports_test = executable('test-ports', 'test_ports.c', dependencies: [rig, cmocka])
foreach mode : ['single', 'rss', 'pipeline']
  foreach protocol : ['wireguard', 'esp']
    test('ports-@0@-@1@'.format(mode, protocol), ports_test, args: [mode, protocol],
         suite: 'threads', timeout: 300)
  endforeach
endforeach

runs_test = executable('test-runs', 'test_runs.c', dependencies: [rig, cmocka])
test('runs', runs_test)
test('runs-esp', runs_test, args: 'esp')

if cmocka.found()
  subdir('offload')
endif
