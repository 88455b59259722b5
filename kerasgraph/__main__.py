"""`python -m kerasgraph`."""

if __name__ == "__main__":
    from _kerasgraph_launcher import main

    main()
