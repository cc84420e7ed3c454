release: kasir db upgrade
web: kasir web
payments: kasir worker payments
worker: kasir worker ${WORKER_JOBS:-money}
background: kasir worker background
clock: kasir clock
