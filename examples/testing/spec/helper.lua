-- busted runs this before the specs.
require "kin.busted"
