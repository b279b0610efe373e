from viewer.cli.main import main

# A worker process runs this file too, under another name.
if __name__ == "__main__":
    raise SystemExit(main())
