from veritok.cli import main

main()
