global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One dashboard reports the whole fleet. Scraping a second one would count every page twice.
  - job_name: pagemill
    basic_auth:
      username: pagemill
      password_file: /run/secrets/dashboard_password
    static_configs:
      - targets: ["dashboard:5555"]
