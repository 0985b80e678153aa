"""What is asked of a cluster: the config, the rules, and the engines that run them."""
