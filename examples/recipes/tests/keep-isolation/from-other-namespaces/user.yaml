username: tenant
