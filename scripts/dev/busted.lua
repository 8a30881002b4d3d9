-- busted's command line, for whichever interpreter runs this file.
require "busted.runner" { standalone = false }
