from fairgenml.cli import main

raise SystemExit(main())
