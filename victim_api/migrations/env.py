from dawn.service.database import run_migrations

run_migrations()
