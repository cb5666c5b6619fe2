from ocm_async.cli import main

main()
