from streamal.cli import main

main()
