# Keys belong in conf/local/credentials.yml, which git ignores. Under `stores`, give the start of a
# URL and the options of its fsspec filesystem. They serve both inputs and `root`:
#
# stores:
#   s3://: {key: KEY, secret: SECRET, endpoint_url: "https://s3.example.org"}
#   s3://public-flows: {anon: true}
stores: {}
