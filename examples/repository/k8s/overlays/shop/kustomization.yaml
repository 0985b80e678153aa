namespace: shop
resources: [../../base]
