from floodwatch.commands import main

main()
