<mujoco model="crane">
  <option timestep="0.025" integrator="implicitfast">
    <flag constraint="disable"/>
  </option>
  <default>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="trolley">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <geom type="box" size="0.05 0.05 0.02" mass="2"/>
      <body name="rope">
        <joint type="ball" damping="0.02"/>
        <body name="payload" pos="0 0 -0.3">
          <geom size="0.03" mass="1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="x" kv="150"/>
    <velocity joint="y" kv="150"/>
  </actuator>
  <sensor>
    <framepos objtype="xbody" objname="payload"/>
  </sensor>
</mujoco>
