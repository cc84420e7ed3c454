release: kasir db upgrade
web: kasir web
worker: kasir worker money
background: kasir worker background
clock: kasir clock
