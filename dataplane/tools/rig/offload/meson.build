wrapped = []
foreach name : ['eth_dev_info_get', 'eth_dev_configure', 'eth_rx_queue_setup', 'eth_dev_start',
                'eth_dev_get_sec_ctx', 'eth_stats_get', 'flow_create', 'flow_flush']
  wrapped += '-Wl,--wrap=rte_' + name
endforeach
offload_site = declare_dependency(sources: files('nic.c', 'site.c'), link_args: wrapped,
                                  link_with: test_eal, dependencies: [rig, aes, cmocka])

steps_test = executable('test-steps', 'test_steps.c', dependencies: offload_site)
foreach name : ['on', 'off']
  test('inline-ipsec-' + name, steps_test, args: name, timeout: 300)
endforeach

rekeys_test = executable('test-rekeys', 'test_rekeys.c', dependencies: offload_site)
foreach name : ['pipeline', 'rss']
  test('inline-ipsec-' + name, rekeys_test, args: name, suite: 'threads', timeout: 300)
endforeach
