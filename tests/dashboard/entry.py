"""AppTest draws nothing for an st.App file, so it is given this."""

from app import main

main()
