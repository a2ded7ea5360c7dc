from eks_spot.cli import main

main()
