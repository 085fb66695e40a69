from trotline.cli import main

raise SystemExit(main())
